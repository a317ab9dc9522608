"""The bounds that keep a ScheduledTask, status included, well inside what etcd stores."""

MAX_CONCURRENT = 100
MAX_KEPT_RUNS = 100
MAX_REQUESTS = 32
MAX_WAITING_RUNS = 32
MAX_DELAYED_RUNS = 100
"""With the runs that wait, since each delayed run becomes one of those."""
MAX_BACKFILLS = 8
MAX_PAUSES = 16
MAX_LOST_RANGES = 16
MAX_ATTEMPTS_LISTED_PER_RUN = 20
MAX_ATTEMPTS_LISTED = 400
MAX_MESSAGE = 1024
MAX_IMAGE = 256
MAX_REQUEST_VALUE = 128
MAX_PARAMETERS = 16
MAX_PARAMETER_VALUE = 256
MAX_PARAMETER_BYTES = 512
"""For the names and values of one run together."""
MAX_REQUESTER = 256
MAX_NOTE = 256
MAX_UNOWED_RANGES = 100
MAX_RECENT_ADVANCES = 5
"""More are kept only until each task that follows has seen them."""
MAX_WAITING_ADVANCES = 100
MAX_CHAIN = 100
MAX_INHERITED = 32
MAX_FREEZES = 16
MAX_POLICY_NAMESPACES = 256
MAX_EXCEPT = 366
MAX_SEEN_JOBS = 128
