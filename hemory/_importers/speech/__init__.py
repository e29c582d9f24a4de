"""What every reader of speech needs: times, speakers' names, and words joined into lines."""
