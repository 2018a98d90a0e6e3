"""Opens apps for the person on behalf of a command, outside its journal and its process tree."""
