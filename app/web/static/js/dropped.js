// The files of a drop, with those inside its folders.

async function filesOf(entry) {
  if (entry.isFile)
    return [{ file: await new Promise((...settle) => entry.file(...settle)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed about a hundred entries at a time.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length;) {
    found.push(await Promise.all(batch.map(filesOf)));
  }
  return found.flat(2);
}

/** Resolves to [{file, path}]. Call it within the drop event: the browser empties the transfer afterwards. */
export async function droppedFiles(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesOf(entry) : chosenFiles([item.getAsFile()]);
  });
  return (await Promise.all(found)).flat();
}

export const chosenFiles = (files) =>
  [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));
