"""What the service can refuse or fail at, apart from bad input. Each message is a sentence."""


class ServiceError(Exception):
    """The request is well formed, but cannot be carried out."""


class NotFoundError(ServiceError):
    """There is no such model, version, class or job."""


class ConflictError(ServiceError):
    """The present state of a model or job rules the request out."""


class NameTakenError(ServiceError):
    """The request was only for a name that is not in use."""


class UnavailableError(ServiceError):
    """The service cannot do it in its present state, as with a damaged or read-only database."""


class BusyError(UnavailableError):
    """The queue or the memory budget is full; the same request may work later."""


class NoSpaceError(ServiceError):
    """The store's disk is full, or down to its reserve."""


class DamagedError(ServiceError):
    """Something in the store cannot be read by this release."""
