"""A study's report: one page that works offline, with its figures and its regions as files of their own."""
