"""The JSON replies of speech recognisers and of wearable recorders."""
