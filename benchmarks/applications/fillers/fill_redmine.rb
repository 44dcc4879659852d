# Fills Redmine: projects, issue trees, time entries, forums, news and wikis.

require "fileutils"

home = File.join(ENV.fetch("UNPACKED"), "usr/share/redmine")
instance = File.join(ENV.fetch("UNPACKED"), "var/lib/redmine/default")
FileUtils.mkdir_p(%w[config log tmp].map { |name| File.join(instance, name) })
File.write(File.join(instance, "config/database.yml"),
           "production: {adapter: postgresql, database: #{ENV.fetch('PGDATABASE')}}\n")
File.write(File.join(instance, "config/secret_key.txt"), "benchmark" * 8)
File.write(File.join(home, "Gemfile.local"), "gem 'pg'\n")
ENV["RAILS_ENV"] = "production"
Dir.chdir(home)
require File.join(home, "config/environment")

Rails.logger.level = :error
ActiveRecord::Migration.verbose = false
ActiveRecord::Base.connection.migration_context.migrate
ActiveRecord::Base.descendants.each(&:reset_column_information)
Redmine::DefaultData::Loader.load("en")
Setting.notified_events = []

# A clock that runs, and that `wait` moves on.
$shift = Time.utc(2024, 1, 1) - Time.now
Time.singleton_class.prepend(Module.new { def now(...) = super + $shift })
srand(1)

def wait(hours) = $shift += -Math.log(1 - rand) * hours * 3600
def chance(share) = rand < share
def skewed(items) = items.to_a[(items.size * rand**2.2).floor]

def act(users)
  wait(2)
  User.current = skewed(users)
end

users = (1..80).map do |number|
  login = format("user%03d", number)
  User.create!(login: login, firstname: "User", lastname: login[4..], mail: "#{login}@example.com")
end.shuffle

projects = []
30.times do |number|
  act(users)
  project = Project.create!(name: "Project #{number}", identifier: "project-#{number}")
  project.set_parent!(projects.sample.reload) if number > 4 && chance(0.5)
  users.sample(rand(2..8)).each do |user|
    Member.create!(project: project, user: user, roles: [Role.givable.to_a.sample])
  end
  projects << project
end
projects.each(&:reload).shuffle!

issues = []
activities = TimeEntryActivity.all.to_a
600.times do |number|
  user = act(users)
  parent = Issue.find(skewed(issues)) if issues.any? && chance(0.4)
  parent = nil if parent&.closed?
  start = Date.current + rand(20) if chance(0.9)
  issues.unshift Issue.create!(
    project: parent&.project || skewed(projects), parent_issue_id: parent&.id, author: user,
    tracker: skewed(Tracker.sorted), priority: IssuePriority.all.to_a.sample,
    subject: "Issue #{number}", start_date: start, due_date: start && start + rand(1..60),
    estimated_hours: (rand(1..40) if chance(0.6))
  ).id

  issue = Issue.find(skewed(issues))
  issue.init_journal(act(users), "Note #{number}")
  if issue.leaf? && !issue.closed?
    issue.done_ratio = rand(0..10) * 10
    issue.status = IssueStatus.sorted.to_a.sample if chance(0.6)
  end
  issue.save!
  rand(0..3).times do
    TimeEntry.create!(issue: Issue.find(skewed(issues)), user: act(users), hours: rand(1..8) / 4.0,
                      activity: skewed(activities), spent_on: Date.current - rand(10))
  end
end

boards = projects.flat_map do |project|
  (1..rand(1..3)).map { |n| Board.create!(project: project, name: "Board #{n}", description: "Talk") }
end.shuffle
topics = []
2000.times do |number|
  fields = {author: act(users), content: "Message #{number}"}
  if number < 10 || chance(0.2)
    topics.unshift Message.create!(board: skewed(boards), subject: "Topic #{number}",
                                   sticky: chance(0.05), **fields).id
    next
  end
  topic = Message.find(skewed(topics))
  if chance(0.05)
    topic.children.to_a.sample&.destroy
  elsif chance(0.01)
    topic.update!(locked: true)
  elsif !topic.locked?
    Message.create!(board: topic.board, parent: topic, subject: "RE: #{topic.subject}", **fields)
  end
end

250.times do |number|
  news = News.create!(project: skewed(projects), author: act(users), title: "News #{number}",
                      description: "Text")
  skewed(0..12).times { |n| Comment.create!(commented: news, author: act(users), content: "Comment #{n}") }
  news.comments.reload.first&.destroy if chance(0.1)
end

pages = []
900.times do |number|
  user = act(users)
  if number < 10 || chance(0.25)
    page = WikiPage.new(wiki: skewed(projects).wiki, title: "Page_#{number}")
    page.save_with_content(WikiContent.new(text: "Text #{number}", author: user)) or raise "not saved"
    pages.unshift page.id
  else
    WikiPage.find(skewed(pages)).content.update!(text: "Text #{number}", author: user,
                                                 comments: "Edit #{rand(500)}")
  end
end
