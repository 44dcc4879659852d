"""A second look at the columns that no single formula explains in every row.

Some rows and their relatives are read into memory, where terms are put together: under several
conditions, in sums and products, in texts and in cases. PostgreSQL then tests the best of them.
"""
