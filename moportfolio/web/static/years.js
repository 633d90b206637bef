// The panel of the setup screen on years, timing and inflation.

import { listOptions, renderNumberField, renderSelect, renderTextField } from "#web/controls.js";
import { bindOption, renderOptionNumber, renderPanel } from "#web/options.js";
import { ui } from "#web/view.js";

const RECURRING_TIMING = /^(every|fixed)/;

/** Return the value and the setter of `column` in an option whose values read "COLUMN=VALUE". */
function bindColumnOption(store, name, column) {
  const isOwn = (entry) => entry.startsWith(`${column}=`);
  const setValue = (value) =>
    store.setOptions({
      [name]: [
        ...store.listOptionValues(name).filter((entry) => !isOwn(entry)),
        ...(value ? [`${column}=${value}`] : []),
      ],
    });
  return [
    store
      .listOptionValues(name)
      .find(isOwn)
      ?.slice(column.length + 1) ?? null,
    setValue,
  ];
}

function renderTiming(store, column, index) {
  const [timing, setTiming] = bindColumnOption(store, "timing", column);
  const [phrase, life] = timing?.split(/, for (\d+) years?$/) ?? [null];
  const { timings } = store.preview;
  const options = listOptions(phrase && !timings.includes(phrase) ? [...timings, phrase] : timings, "As in the file");
  return ui.div(
    { class: "field-grid" },
    renderSelect(`timing-${index}`, `${column} falls`, options, phrase, setTiming),
    RECURRING_TIMING.test(phrase) &&
      renderNumberField(
        `life-${index}`,
        "for this many years",
        life,
        (text) => setTiming(text ? `${phrase}, for ${text} years` : phrase),
        { placeholder: "To the last" },
      ),
    renderNumberField(
      `escalation-${index}`,
      "and rises each year by",
      ...bindColumnOption(store, "escalation", column),
      { isShare: true, placeholder: "As in the file" },
    ),
  );
}

export function renderYears(store) {
  const { periods, summable } = store.preview.columns;
  return renderPanel(
    "setup-years",
    "Years",
    ui.div(
      { class: "field-grid" },
      renderTextField(
        "option-periods",
        "First and last year",
        ...bindOption(store, "periods"),
        periods.length ? `${periods[0]}-${periods.at(-1)}` : "Such as 2027-2031",
      ),
      periods.length > 0 &&
        renderOptionNumber(store, "slip", "Years that a project may slip", "As in the file", Number),
    ),
    periods.length > 0 &&
      store.preview.role_keywords &&
      ui.details(
        { id: "timings" },
        ui.summary({}, "Recurring amounts, the cost of waiting, and inflation"),
        summable.map((column, index) => renderTiming(store, column, index)),
      ),
  );
}
