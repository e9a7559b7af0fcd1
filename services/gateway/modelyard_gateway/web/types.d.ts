// The types of the page's scripts. `Api` is generated from the gateway's models by `make lint`.
import type * as Generated from "../../../../build/web-api.d.ts";

declare global {
  type Api = Required<Generated.Everything>;

  type Props = Record<string, unknown> & {
    /** Tells an element from its siblings, so that it keeps its focus and selection when they move. */
    key?: string;
    /** Called after each render. */
    rendered?: (element: any, isNew: boolean) => void;
    [handler: `on${string}`]: ((event: any) => unknown) | undefined;
  };
  type VElement = { tag: string; props: Props; children: Child[] };
  /** What a view returns. `false`, null and undefined show nothing, but keep their place. */
  type Child = VElement | string | number | false | null | undefined | Child[];

  type Query = Record<string, string | undefined>;
  type Route = { name: string; id: string; query: Query };

  interface AppScreen<Data = any> {
    title: string;
    /** Whether the menu offers it to this user. */
    isFor?(user: Api["Session"]): boolean;
    /** Called again every few seconds, and whenever `follow` asks for it, unless it is `once`. */
    load(route: Route, signal: AbortSignal): Promise<Data>;
    once?: boolean;
    /** Opens streams after the first load. They last as long as the signal. */
    follow?(route: Route, signal: AbortSignal): void;
    /** What the screen chose where the address was silent. It goes into the address, so that a reload keeps it. */
    chosen?(data: Data, state: State): Query;
    view(data: Data, state: State): Child;
  }

  /** Something that was asked of the gateway. */
  interface Attempt {
    busy?: boolean;
    error?: import("./static/core/api.js").ApiError;
  }

  interface Dialog<Values = any> extends Attempt {
    title: string;
    verb: string;
    values: Values;
    body(dialog: Dialog<Values>): Child;
    /** What to show below its error. */
    afterError?(dialog: Dialog<Values>): Child;
    /** Gives the words that confirm it. */
    submit(values: Values): Promise<string | void>;
    isDangerous?: boolean;
    /** What the user waits for, if that can take minutes. The dialog may then be closed meanwhile. */
    slow?: string;
  }

  interface Turn {
    question: string;
    answer: string;
    reasoning: string;
    model: string;
    ending: "writing" | "whole" | "length" | "stopped" | "broken";
    cause?: string;
    replyId?: string;
    /** As the model read it, in a persona chat. */
    prompt?: string;
    thumbs?: string;
  }

  interface Persona {
    isOn: boolean;
    bot_name: string;
    user_name: string;
    memory: string;
    prompt: string;
  }

  interface Chat extends Attempt {
    model: string;
    system: string;
    maxTokens: string;
    draft: string;
    turns: Turn[];
    /** How many of the oldest turns were left out of the last request. */
    turnsLeftOut: number;
  }

  interface Bout extends Attempt {
    draft: string;
    /** The replies so far, while the models write. */
    writing?: { battle: Api["Battle"]; prompt: string };
    open?: { battle: Api["Battle"]; prompt: string; vote: Attempt; reveal?: Api["Reveal"] };
  }

  /** What the user would be sorry to lose. It outlasts a change of screen and a reload. */
  interface Work {
    chat: Chat;
    persona: Persona;
    /** By project. */
    bouts: Record<string, Bout>;
    project?: string;
  }

  interface Progress {
    stage: string;
    label: string;
    done: number;
    total: number;
  }

  /** What belongs to the screen that is open. */
  interface Page {
    data?: unknown;
    /** The address that `data` was loaded for. */
    address?: string;
    error?: import("./static/core/api.js").ApiError;
    log: { key: string; entry: Record<string, any> }[];
    progress: Record<string, Progress>;
    selected: Record<string, boolean>;
  }

  interface State {
    session?: { key: string; user: Api["Session"] };
    signIn: Attempt & { key: string; remember: boolean; isResuming: boolean };
    route: Route;
    page: Page;
    dialog?: Dialog;
    toasts: { words: string; tone: string }[];
    work: Work;
  }
}
