# What `rails db:schema:dump` and `db:schema:load` do: rails.rb dump|load ruby|sql FILE [FLAG...]
# The flags are pg_dump's. The connection comes from libpq's variables.
require "active_record"

action, format, file, *flags = ARGV
tasks = ActiveRecord::Tasks::DatabaseTasks
settings = { adapter: "postgresql", database: ENV.fetch("PGDATABASE") }
ActiveRecord::Base.establish_connection(settings)
ActiveRecord::Migration.verbose = false

case [action, format]
when %w[dump ruby]
  File.open(file, "w") { |out| ActiveRecord::SchemaDumper.dump(ActiveRecord::Base.connection, out) }
when %w[load ruby]
  load file
when %w[dump sql]
  tasks.structure_dump_flags = flags
  tasks.structure_dump(settings, file)
when %w[load sql]
  tasks.structure_load(settings, file)
else
  abort "unknown task: #{action} #{format}"
end
