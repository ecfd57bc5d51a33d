"""The recommender: mean + user bias + item bias + alignment."""
