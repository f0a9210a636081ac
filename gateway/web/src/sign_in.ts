// The way in: with a token from a link or from the form, or as the user whom a proxy has named.
import { boot, chooseTeam, offline, RequestError, setToken, token, watchSignIn } from "./backend";
import { type Caller, caller, forgetCaller, learnCaller } from "./caller";
import { awaiting, card } from "./ui/blocks";
import { button, field } from "./ui/controls";
import { type Child, fill, h } from "./ui/dom";

export interface Frame {
  main: HTMLElement;
  /** Draws the view that the address names. */
  drawView: () => void;
  /** Draws the header of a page that shows no view. */
  drawBareHeader: () => void;
}

/** Loads the page afresh at its start, so that nothing of the last user's or team's remains. */
function startAfresh(): void {
  for (const key of Object.keys(sessionStorage))
    if (key.startsWith("purlin")) sessionStorage.removeItem(key);
  history.replaceState(null, "", "#/");
  location.reload();
}

export function signOut(): void {
  setToken(null);
  startAfresh();
}

export function switchTeam(team: string): void {
  chooseTeam(team);
  startAfresh();
}

/** A link may carry a token after its #, which no server or proxy sees. It leaves the address at once. */
function takeTokenFromLink(): void {
  const [, given, rest] = /^#token=([!-~]+?)(?:&(.*))?$/.exec(location.hash) ?? [];
  if (given === undefined) return;
  history.replaceState(null, "", `#${rest ?? "/"}`);
  if (given === token()) return;
  setToken(given);
  if (caller()) location.reload();
}

function isRefusal(error: unknown): error is RequestError {
  return error instanceof RequestError && [401, 403].includes(error.status);
}

function tokenForm(reason: string, signedIn: () => void): HTMLElement {
  const input = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    size: 44,
    autofocus: true,
  });
  const problem = h("p", { class: "rise", role: "alert" }, reason);
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    setToken(input.value.trim().replace(/[^!-~]/g, "?"));
    learnCaller().then(signedIn, (error: unknown) => {
      setToken(null);
      problem.textContent =
        error instanceof RequestError && error.status !== 401
          ? error.message
          : "That token is not valid here.";
    });
  };
  const advice =
    boot.mode === "local"
      ? "Open the link that purlin printed, or paste the token from it."
      : "Your admin makes tokens with purlin token create. The first is admin.token, in the server's data folder.";
  const form = h(
    "form",
    { class: "stack", onsubmit },
    field("Token", input),
    h("button", { class: "primary" }, "Sign in"),
    problem,
  );
  // Loading the page again has the proxy ask who the user is.
  const throughSite = boot.proxy && button("Sign in through your site", () => location.reload());
  return h(
    "div",
    { class: "sign-in" },
    card(
      "Sign in",
      throughSite && h("p", {}, throughSite),
      h("p", { class: "note" }, advice),
      form,
    ),
  );
}

class Entrance {
  /** Whose view is behind the form, if their sign-in ended while it was open. */
  private former: Caller | undefined;

  constructor(private readonly frame: Frame) {}

  show(): void {
    takeTokenFromLink();
    if (caller()) this.frame.drawView();
    else if (token() === null && !boot.proxy) this.askForToken("");
    else this.drawBare(awaiting(() => this.identify()));
  }

  /** The server has stopped accepting a sign-in that was good. */
  expire(): void {
    if (!caller()) return;
    this.former = caller();
    forgetCaller();
    if (token() === null) this.show();
    else this.refuseToken();
  }

  /** Another tab has signed in or out, or has chosen another team. */
  follow(): void {
    if (caller()) startAfresh();
    else this.show();
  }

  private async identify(): Promise<Child> {
    try {
      await learnCaller();
      this.enter();
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (token() !== null) this.refuseToken();
      else if (error.status === 403) this.askForToken(`You are not let in: ${error.message}.`);
      else this.askForToken(this.former ? "Your sign-in has ended." : "");
    }
    return undefined;
  }

  private enter(): void {
    const [former, now] = [this.former, caller()];
    this.former = undefined;
    if (former && (former.team !== now?.team || former.allTeams !== now.allTeams)) startAfresh();
    else this.frame.drawView();
  }

  private refuseToken(): void {
    setToken(null);
    this.askForToken("Your token has been revoked, or is not valid here. Sign in with another.");
  }

  private askForToken(reason: string): void {
    this.drawBare(tokenForm(reason, () => this.enter()));
  }

  private drawBare(content: Child): void {
    document.title = "purlin";
    document.querySelector("dialog")?.close();
    this.frame.drawBareHeader();
    fill(this.frame.main, content);
  }
}

/** Gives the function that shows the current view, once the user has signed in. */
export function behindSignIn(frame: Frame): () => void {
  if (offline) return frame.drawView;
  const entrance = new Entrance(frame);
  watchSignIn({ refused: () => entrance.expire(), changedElsewhere: () => entrance.follow() });
  return () => entrance.show();
}
