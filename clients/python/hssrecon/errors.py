"""What the client raises."""


class Error(Exception):
    """Carries a stable `code`, and a `message` that names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class Unreachable(Error):
    """No answer came from the daemon."""


class RequestError(Error):
    """The daemon refused a request with the HTTP `status`."""

    status: int


class JobError(Error):
    """The job `job_id` failed or was cancelled."""

    job_id: str
