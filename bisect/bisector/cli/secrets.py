"""The one redactor of this process. Commands tell it secrets; errors pass it on their way out."""

from bisector.journal.redaction import Redactor

REDACT = Redactor()
