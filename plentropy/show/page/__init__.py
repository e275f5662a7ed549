"""What the web page shows, as JSON values, and the page's own files. Its script only lays out."""
