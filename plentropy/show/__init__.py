"""Trees and tables as text, pictures and pages."""
