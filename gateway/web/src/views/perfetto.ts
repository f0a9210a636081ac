// The way to a recording's raw detail.
import { request } from "../backend";
import { messageOf } from "../format";
import type { Params } from "../route";
import { dialog } from "../ui/blocks";
import { button } from "../ui/controls";
import { download } from "../ui/dom";

/** `asked` gives the source and its filters at the time of the click. */
export function perfettoButton(asked: () => Params, name: string): HTMLElement {
  const save = async (): Promise<void> => {
    control.disabled = true;
    try {
      const response = await request("report", {
        ...asked(),
        "perfetto-trace": "true",
        attachment: "true",
      });
      download(`${name}.pftrace`, await response.blob());
    } catch (error) {
      dialog("No trace", messageOf(error));
    }
    control.disabled = false;
  };
  const control = button("Download for Perfetto", () => void save(), {
    title: "One trace of the chosen ranks, for Perfetto's viewer",
  });
  return control;
}
