# Billing on the last business day of each month. LW is the month's last weekday. If that is a
# holiday, onExcept moves the run to the weekday before it, so no month is left out.
# See the dates with: ontick next -f examples/month-end.yaml --count 12
apiVersion: ontick.dev/v1
kind: ScheduledTask
metadata:
  name: month-end
spec:
  trigger:
    cron: "0 18 LW * *"
    timeZone: Europe/London
    except:
      - "* * * MAY 1L" # The spring bank holiday: the last Monday in May.
      - "* * * AUG 1L" # The summer bank holiday.
      - "* * 24-31 DEC *" # The office is closed.
      - "2029-03-30" # Good Friday.
    onExcept: PreviousWeekday
  catchUp: All # After an outage, bill every month that is owed.
  image: busybox:1.37
  command: [sh, -c, 'echo "billing up to $ONTICK_SCHEDULED_TIME"']
