"""The sizes past which files are refused. docs/configuration.md lists them."""

MIB = 1024 * 1024
MAX_YAML_BYTES = 4 * MIB
MAX_YAML_DEPTH = 50
# Counted with aliases expanded.
MAX_YAML_VALUES = 300_000
MAX_YAML_CHARACTERS = 16 * MIB
MAX_TEXT_BYTES = 8 * MIB
MAX_PACK_BYTES = 64 * MIB
MAX_ARCHIVE_ENTRIES = 20_000
# For the files that the console keeps. Their number is held to MAX_ARCHIVE_ENTRIES.
MAX_PATH_BYTES = 1000
MAX_FILE_NAME_BYTES = 255
MAX_FOLDER_DEPTH = 32
MAX_NOTE = 2000
MAX_TASK_CHARACTERS = 16 * MIB
MAX_VARIANTS = 20_000
MAX_CASES = 50_000
MAX_ASSERTIONS = 200
MAX_CODE_FILES = 1000
MAX_TURNS = 100
MAX_STAND_INS = 128
MAX_STAND_IN_CASES = 1000
MAX_TAGS = 100
MAX_COLUMNS = 1000
# A short row is filled out to the width of the header, so a small file can hold a large table.
MAX_TABLE_CELLS = 10_000_000
# These four count all that is read of a workbook, on all its sheets.
MAX_WORKBOOK_BYTES = 64 * MIB
MAX_WORKBOOK_CELLS = 500_000
MAX_WORKBOOK_ELEMENTS = 2_000_000
MAX_WORKBOOK_CHARACTERS = 8 * MIB
MAX_WORKBOOK_DEPTH = 50
MAX_SHEETS = 100
MAX_NAME = 200
MAX_TIMEOUT_S = 86_400
MAX_CRITERIA = 20
MAX_HISTORY_MESSAGES = 2000
# In a chat or a trace that is made into a case, with its tool results.
MAX_RECORDED_MESSAGES = 5000
MAX_IMAGES = 20
# In one experiment.
MAX_ARMS = 20
