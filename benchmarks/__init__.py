"""Clock times, beside the fastest peers. Nothing here is needed to reproduce the results."""
