"""The typed tables that Playwise takes in, and the one reader behind them."""
