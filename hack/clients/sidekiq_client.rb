# frozen_string_literal: true

# Writes keys with Sidekiq, which loads this file. See record.sh.

connection = { url: "redis://127.0.0.1:#{ENV.fetch('REDIS_PORT')}/0", namespace: ENV.fetch('NAMESPACE', nil) }.compact

# A job that ends as it is told to.
class Mail
  include Sidekiq::Worker

  def perform(ending)
    raise 'no such address' if ending == 'fail'
    return unless ending == 'halt'

    sleep 7 # The next heartbeat stores the work in progress and the counters.
    exit!(0)
  end
end

Sidekiq.configure_server do |config|
  config.redis = connection
  config.on(:startup) do
    Mail.perform_async('succeed')
    Mail.set(queue: 'mailers').perform_async('succeed')
    Mail.perform_in(3600, 'succeed')
    Mail.set(queue: 'served').perform_async('succeed')
    Mail.set(queue: 'served').perform_async('fail')
    Mail.set(queue: 'served', retry: 0).perform_async('fail')
    Mail.set(queue: 'served').perform_async('halt')
  end
end
