"""What watching gains and costs, measured on the real daemon."""
