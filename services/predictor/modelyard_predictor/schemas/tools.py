"""A request's tools, and its choice among them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from modelyard_predictor.schemas.base import Body, without_nulls
from modelyard_predictor.structured.schema import enforceable
from modelyard_predictor.tools.use import Tool, ToolUse

_MAX_TOOLS = 128
_NO_PARAMETERS = {"type": "object", "properties": {}}
_ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:/-]{1,128}$")]


class _Function(Body):
    name: _ToolName
    # Some templates fail without one.
    description: str = ""
    parameters: dict[str, Any] = _NO_PARAMETERS
    strict: bool = Field(False, exclude=True)

    _null_is_unset = model_validator(mode="before")(without_nulls)

    @property
    def schema_of_arguments(self) -> dict[str, Any]:
        return (self.parameters or _NO_PARAMETERS) | {"type": "object"}


class _Tool(Body):
    type: Literal["function"] = "function"
    function: _Function


class _Named(BaseModel):
    name: str


class _NamedChoice(Body):
    type: Literal["function"] = "function"
    function: _Named


class _Allowed(Body):
    mode: Literal["auto", "required"]
    tools: list[_NamedChoice]


class _AllowedChoice(Body):
    type: Literal["allowed_tools"]
    allowed_tools: _Allowed


class ToolOptions(Body):
    tools: list[_Tool] = Field([], max_length=_MAX_TOOLS)
    tool_choice: Literal["none", "auto", "required"] | _NamedChoice | _AllowedChoice = "auto"
    parallel_tool_calls: bool = True

    @field_validator("tools")
    @classmethod
    def _distinct_names(cls, tools: list[_Tool]) -> list[_Tool]:
        if len({tool.function.name for tool in tools}) < len(tools):
            raise ValueError("two of them have the same name")
        return tools

    @model_validator(mode="after")
    def _chosen_among_the_tools(self) -> Self:
        if unknown := set(self._chosen) - {tool.function.name for tool in self.tools}:
            raise ValueError(f"tool_choice: {min(unknown)[:128]} is not among the tools")
        if self.requires_call and not self._chosen:
            raise ValueError("tool_choice: a call is required, and there are no tools")
        return self

    @property
    def requires_call(self) -> bool:
        choice = self.tool_choice
        return (choice.allowed_tools.mode if isinstance(choice, _AllowedChoice) else choice) not in ("none", "auto")

    @property
    def _chosen(self) -> list[str]:
        match self.tool_choice:
            case _NamedChoice(function=named):
                return [named.name]
            case _AllowedChoice(allowed_tools=allowed):
                return [tool.function.name for tool in allowed.tools]
        return [] if self.tool_choice == "none" else [tool.function.name for tool in self.tools]

    def shown_tools(self) -> list[Tool]:
        """A model that is shown a tool which it may not call would write the call into its answer."""
        chosen = set(self._chosen)
        return [tool.model_dump() for tool in self.tools if self.requires_call or tool.function.name in chosen]

    def tool_use(self) -> ToolUse | None:
        """It blocks."""
        chosen = set(self._chosen)
        if not (tools := {tool.function.name: tool for tool in self.tools if tool.function.name in chosen}):
            return None
        bound = [tool.function for tool in tools.values() if tool.function.strict or self.requires_call]
        schemas = enforceable({f"tools: {each.name}": each.schema_of_arguments for each in bound})
        return ToolUse(
            {name: tool.model_dump() for name, tool in tools.items()},
            {each.name: schema for each, schema in zip(bound, schemas, strict=True)},
            is_required=self.requires_call,
            is_parallel=self.parallel_tool_calls and not isinstance(self.tool_choice, _NamedChoice),
        )
