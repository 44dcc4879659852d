"""`scanner report`: an audit, summed up in one page to send."""
