"""A perceptual loss for text, and an experiment that measures whether it helps."""
