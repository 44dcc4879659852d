// worker.mjs VERSION URL SCHEMA COMMAND [ARGUMENT]
const [version, connectionString, schema, command, argument] = process.argv.slice(2);
const library = await import(`pg-boss-${version}`);
const boss = new (library.PgBoss ?? library.default)({
  connectionString, schema, supervise: false, schedule: false, useListenNotify: command === "listen",
});
boss.on("error", (error) => {
  console.error(error);
  process.exit(1);
});
await boss.start();
const sql = (text, values) => boss.getDb().executeSql(text, values);
const recount = ([job]) => sql("select public.recount($1)", [JSON.stringify(job.data)]);

if (command === "create") {
  for (const [name, options] of Object.entries(JSON.parse(argument))) {
    await boss.createQueue(name, options);
  }
} else if (command === "send") {
  for (const name of JSON.parse(argument)) await boss.send(name, {}, { singletonKey: "theirs" });
} else if (command === "work") {
  const workers = [];
  for (const { name } of await boss.getQueues()) workers.push(await boss.work(name, recount));
  const due = `select from ${schema}.job where state <= 'active' and start_after <= now()`;
  while ((await sql(due)).rows.length) {
    workers.forEach((worker) => boss.notifyWorker(worker));
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
} else if (command === "listen") {
  // It polls once an hour, so only a notification can bring it a second job.
  const seldom = { pollingIntervalSeconds: 3600, notifyPollingIntervalSeconds: 3600 };
  await boss.work("recount", seldom, recount);
  await new Promise(() => {});
}
process.exit(0);
