"""The site's own evidence about the model: its report, reader studies and earned names."""
