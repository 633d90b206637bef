"""The local web application of `moportfolio serve`."""
