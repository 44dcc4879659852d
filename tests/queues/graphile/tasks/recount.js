module.exports = async (payload, helpers) => {
  await helpers.query("select public.recount($1)", [JSON.stringify(payload)]);
};
