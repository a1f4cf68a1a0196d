"""Every stated limit, in one place. docs/limits.md lists them for users."""

KIB = 1024
MIB = 1024 * KIB

EVENT_BYTES = 1 * MIB
VALUE_BYTES = 2 * MIB  # one output, one child's context, one remote task's input
RECORD_BYTES = 8 * MIB  # max.message.bytes of our own topics
JSON_DEPTH = 100
NUMBER_DIGITS = 1000  # of a number in a definition or a script
KEY_CHARS = 1024
CHILD_KEY_CHARS = 16_384  # a child's key holds those of its ancestors
ATTRIBUTE_CHARS = 4096  # the id, source or type of an event
ERROR_CHARS = 4000

DEFINITION_BYTES = 8 * MIB
DEFINITION_NODES = 500_000  # after aliases are expanded
DEFINITION_DEPTH = 200  # maps and lists inside each other; a nested step takes up to four
STEP_DEPTH = 32

FAN_OUT = 100_000
QUEUED_FIRINGS = 10_000
QUEUED_MESSAGES = 100_000  # in one channel
UNPROMPTED_RUNS = 10_000  # repeats that the case itself triggers, with no outside input between them
STEPS_PER_TURN = 2_000_000
UNTIL_PASSES = 1_000
RECURSION_DEPTH = 100

EXPLAINED_ITEMS = 200  # open items, faults, or links of one fault's chain; the rest are counted
EXPLAINED_MOMENTS = 1_000  # of a timeline
DRAWN_PARTS = 3_000  # nodes and edges in one SVG
CHECK_EFFORT = 15_000  # about as many moves of a small case; spent once on all orders, and once on a sample
CHECK_FINDINGS = 50  # of one kind, in one definition

CACHED_CASES = 8_000  # per worker, as are the next two
CACHED_BYTES = 32 * MIB
WAITING_CALLS = 200_000  # for a free handler; more pauses the input
FETCH_BYTES = 2 * MIB  # unpacked from one partition at a time, to the end of a batch
LOADED_BYTES = 8 * MIB  # of cases read for one batch, going by the size of those in the last one
WAITING_BYTES = 32 * MIB  # of one capability's calls that wait with their input in memory
COMMIT_BYTES = 400 * MIB  # Redis takes 512 MiB in one argument
QUEUE_BYTES = 2 * MIB  # of unapplied inputs in one partition; more pauses its input
OUTBOX_BYTES = 16 * MIB  # unpublished in one partition; more pauses its turns
ASYNC_CONCURRENCY = 10_000  # per capability, where it gives no `concurrency`
THREAD_CONCURRENCY = 32
POOL_WAITING = 1_000  # tasks of one capability that a pool holds beyond its slots; more pauses its input
POOL_BYTES = 64 * MIB  # of the tasks of one capability that a pool holds
POOL_CANCELLATIONS = 50_000  # remembered in one partition, for tasks that the pool has not come to yet
STUCK_SECONDS = 60  # with work waiting, none stored and both servers up, a partition is not healthy
CRASHES = 6  # of workers that were running one call

FOLLOWED_CASES = 50_000  # per partition, among which a subscriber knows a repeated state change
LISTED_BAD_EVENTS = 20  # of one file

REQUEST_BYTES = 8 * MIB  # one HTTP request's body
REQUEST_HEAD_BYTES = 256 * KIB  # its URL and headers, with room for a child's key
PAGE_CASES = 1_000
PAGE_WHOLE_CASES = 100  # in one page of approvals
PAGE_LETTERS = 200
SHOWN_BALLOTS = 50  # of one case at a time
SHOWN_BYTES = 8 * KIB  # of a dead letter's value, key or header
SHOWN_HEADERS = 50
