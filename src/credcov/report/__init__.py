"""Tables, generic plots and the HTML page."""
