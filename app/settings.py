"""Every setting. Each is also the environment variable TENSORMACHINES_<NAME>."""

import re
from functools import cached_property
from pathlib import Path

from pydantic import ByteSize, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from tensormachines.app.jobs.settings import JobSettings
from tensormachines.app.readers import Limits


class Settings(BaseSettings, JobSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="TENSORMACHINES_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=8000, ge=0, le=65535, description="The port to listen on.")
    store: Path = Field(
        default=Path("models_store"), description="The folder of models, samples and jobs."
    )
    api_key: SecretStr | None = Field(
        default=None,
        description="The key that every client must send. Left out, one is made on the first "
        "start, and programs of the user who runs the service need none.",
    )
    predict_key: SecretStr | None = Field(
        default=None,
        description="A second key, which allows only /predict, /verify, /v2 and /metrics. Once it "
        "is set, every client needs a key.",
    )
    cors_origins: str = Field(
        default="",
        description="Origins, separated by commas, whose pages may call the service with a key.",
    )
    root_path: str = Field(
        default="", description="The path prefix under which a proxy serves it, such as /machines."
    )
    upload_timeout: float = Field(
        default=60, gt=0, description="Seconds that an upload may stall before it is given up."
    )
    access_log: bool = Field(default=False, description="Log one line for every request.")
    max_body_bytes: ByteSize = Field(
        default=ByteSize(16 * 2**30), gt=0, description="The largest request body."
    )
    model_cache_bytes: ByteSize = Field(
        default=ByteSize(256 * 2**20),
        description="Memory for loaded models; past it, the one unused for longest is dropped.",
    )
    decoders: int = Field(
        default=2,
        ge=1,
        description="Processes that read heavy pictures and risky formats for predictions. They "
        "start on first use, and never train.",
    )
    decode_timeout: float = Field(
        default=600, gt=0, description="The most seconds that reading a request's files may take."
    )

    @cached_property
    def limits(self) -> Limits:
        """What other processes are given: the limits alone, without the keys."""
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @field_validator("port", mode="before")
    @classmethod
    def _own_port(cls, port: object) -> object:
        """A Kubernetes Service named tensormachines sets TENSORMACHINES_PORT=tcp://…"""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @field_validator("cors_origins")
    @classmethod
    def _origins_as_browsers_send_them(cls, text: str) -> str:
        origins = [origin.rstrip("/") for origin in text.lower().replace(",", " ").split()]
        for origin in origins:
            if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[^/*?#]+", origin):
                raise ValueError(f"{origin} is not an origin such as https://app.example:8443")
        return ",".join(re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", one) for one in origins)

    @field_validator("root_path")
    @classmethod
    def _plain_prefix(cls, path: str) -> str:
        path = f"/{path.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w.~-]+)*", path, re.ASCII):
            raise ValueError("it must be a path such as /machines, of letters, digits and ._~-")
        return path
