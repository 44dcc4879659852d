# A plain worker and an Active Job, which append what they get to the file REPAIR_CALLS.
require "active_job"
require "global_id"
require "json"
ActiveJob::Base.queue_adapter = :sidekiq

def note(call) = File.write(ENV["REPAIR_CALLS"], "#{call.to_json}\n", mode: "a")

module Repairs
  class Plain
    include Sidekiq::Worker

    def perform(*arguments) = note(id: jid, arguments: arguments)
  end

  class Active < ActiveJob::Base
    retry_on IOError, wait: 0

    def perform(*arguments)
      raise IOError if arguments[0] == "flaky" && executions == 1

      note(id: job_id, arguments: arguments, queue: queue_name, executions: executions)
    end
  end
end

Sidekiq.options[:poll_interval_average] = 0.05
