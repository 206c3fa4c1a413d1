"""What every part of the Django side needs: the caller, the log, encryption and the data folder."""
