"""A run as one JSON document, and that document as terminal text, JUnit and Markdown."""
