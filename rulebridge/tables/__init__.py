"""Tables: from files to frames, from frames to the arrays that rules run on, and back to files.

In memory
    frames       Any table that the Python interface accepts, as a pandas frame.
    columns      A frame's column as an array of floats or of category codes.
    attributes   Which attribute each column of a training table is.
Files
    read_table   The public function, with its `options`.
    table_file   An open file. It takes rows from `readers`, and has `inference` type them.
    readers/     Bytes to `raw` tables, with a module for each format.
    inference/   The type of each column of text, and its cells in that type.
    writers/     `raw` tables to bytes.
Shared
    numerals, dates   Numbers and dates as people write them.
    arrow, compression, limits, threads
"""
