"""Write the generated pages to docs/reference."""

from devtools.manual.reference import pages

for path, text in pages().items():
    path.write_text(text)
