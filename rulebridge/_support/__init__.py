"""What every layer shares: errors, files, templates, XML, and the wording of views."""
