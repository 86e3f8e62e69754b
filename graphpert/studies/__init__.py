"""The kinds of job: each ties a method to the engine through the study protocol."""
