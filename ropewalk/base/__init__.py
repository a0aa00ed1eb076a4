"""What every layer needs: errors, limits, files, processes, the cache and the outside tools."""
