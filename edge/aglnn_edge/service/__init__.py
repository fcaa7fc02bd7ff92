"""The live service: readings in from MQTT, through the store and the detector, and results out."""
