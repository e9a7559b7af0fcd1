// What an admin does with a project's votes.
import { api, download, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { openDialog } from "../widgets/dialog.js";
import { controls } from "../widgets/forms.js";

/** @type {(project: string, source: string) => void} */
export const openExport = (project, source) =>
  openDialog({
    title: `Export ${source === "judge" ? "a judge model's" : "people's"} preferences`,
    verb: "Download",
    slow: "The votes are being read.",
    values: { format: "dpo" },
    body: ({ values }) => [
      controls("export", values).choice("format", "Format", [
        ["dpo", "DPO pairs"],
        ["kto", "KTO rows"],
      ]),
      source !== "judge" && h("p", {}, "Votes have text only while the project's policy keeps what is voted on."),
    ],
    submit: ({ format }) =>
      download(withQuery("votes/export", { project, source, format }), `${project}-${format}.jsonl`),
  });

/** @param {string} project */
export const openRemoval = (project) =>
  openDialog({
    title: `Void or erase in ${project}`,
    verb: "Remove",
    isDangerous: true,
    slow: "The votes are being read.",
    values: { what: "user", name: "" },
    body({ values }) {
      const { choice, text } = controls("removal", values);
      return [
        choice("what", "Remove", [
          ["user", "A user's votes"],
          ["key", "A key's votes"],
          ["judge", "A judge model's votes"],
          ["text", "A user's kept conversations"],
        ]),
        text("name", "Their name", { required: true }),
      ];
    },
    async submit({ what, name }) {
      if (what === "text") {
        const { erased } = await api("votes/erase", { body: { project, user: name } });
        return `Erased ${counted(erased, "conversation")}.`;
      }
      const { withdrawn } = await api("votes/void", { body: { project, [what]: name } });
      return `Withdrew ${counted(withdrawn, "vote")}.`;
    },
  });
