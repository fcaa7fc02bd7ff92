"""The half of install.sh that runs in the new release: the user, settings, broker and service."""
