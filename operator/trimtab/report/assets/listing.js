// A page that is only tables: advice, requests or a design.

const NAMING_COLUMNS = ["WORKLOAD", "NODE", "MACHINE"];

const subjects = new Set(
  content.tables.flatMap(([, header, rows]) =>
    rows.flatMap((row) => row.filter((_, column) => NAMING_COLUMNS.includes(header[column]))),
  ),
);
const concerns = (row, header) => row.includes(followed) || header.includes(followed);
const sections = content.tables.map((each) => plainSection(each, concerns));

/** Gives what is known of the subject, in a few words each. */
const takeUp = () => [];
