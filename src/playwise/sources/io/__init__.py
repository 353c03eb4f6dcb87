"""Files of any format to sheets of cells, and tables back to CSV."""
