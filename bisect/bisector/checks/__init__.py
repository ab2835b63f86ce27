"""Sources, readings and expectations."""
