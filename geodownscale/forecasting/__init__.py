"""Station forecasts, days ahead."""
