"""The providers and models that an organisation can use: registering them, and looking them up."""
