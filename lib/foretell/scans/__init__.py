"""Flag MR slices that may show a tumour. A research tool, not a medical device."""
