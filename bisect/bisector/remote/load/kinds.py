"""The names of the ways in which a conversation can go wrong."""

MARKUP_LEAK = "markup_leak"
MISSING_TOOL_CALL = "missing_tool_call"
BAD_ARGUMENTS = "bad_arguments"
REPETITION = "repetition"
TOKEN_LIMIT = "token_limit"
DIFFERS = "differs"
MATCHES = "matches"
UNEXPECTED = "unexpected"

HTTP_ERROR = "http_error"
STREAM_ERROR = "stream_error"
CUT_OFF = "cut_off"
CONNECTION_ERROR = "connection_error"
TIMEOUT = "timeout"

# The load's own trouble, such as no free file descriptor. It says nothing about the server.
CLIENT_ERROR = "client_error"

# Something is wrong with a finished reply. Unless `fails_if` names it, it is overlooked.
REPLY_KINDS = (MARKUP_LEAK, MISSING_TOOL_CALL, BAD_ARGUMENTS, REPETITION, TOKEN_LIMIT, DIFFERS)

# There is no finished reply. Unless `fails_if` names it, it is an error; it is never a pass.
ERROR_KINDS = (HTTP_ERROR, STREAM_ERROR, CUT_OFF, CONNECTION_ERROR, TIMEOUT)

# These are failures whatever `fails_if` says, once `matches` or an `x-expect` is given.
PATTERN_KINDS = (MATCHES, UNEXPECTED)

# What `fails_if` may name.
FAILURE_KINDS = REPLY_KINDS + ERROR_KINDS + PATTERN_KINDS
DEFAULT_FAILS_IF = (MARKUP_LEAK, MISSING_TOOL_CALL, BAD_ARGUMENTS, REPETITION)
