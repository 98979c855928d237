"""From a table of fixes to regular tracks."""
