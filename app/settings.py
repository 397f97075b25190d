"""Every setting. Each is also the environment variable TENSORMACHINES_<NAME>."""

from pathlib import Path

from pydantic import ByteSize, Field, SecretStr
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
        "start, and clients on this machine need none.",
    )
    predict_key: SecretStr | None = Field(
        default=None,
        description="A second key, which allows only /predict and /v2. Once it is set, clients "
        "on this machine need a key too.",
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
        default=600, gt=0, description="Seconds that reading the files of a request may take."
    )
