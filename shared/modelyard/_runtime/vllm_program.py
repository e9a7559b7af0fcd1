import shutil
import sysconfig


def find_vllm(named: str | None, path: str | None = None) -> str | None:
    """The program in the setting `vllm_program`, or else the one on the search path or beside this interpreter."""
    if named:
        return shutil.which(named, path=path)
    return shutil.which("vllm", path=path) or shutil.which("vllm", path=sysconfig.get_path("scripts"))
