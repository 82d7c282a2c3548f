name: current_time
description: Tell the date and the time now, here or in another time zone.
parameters:
  type: object
  properties:
    zone:
      type: string
      description: An IANA name such as Asia/Tokyo. Leave it out for local time.
      pattern: ^[A-Z][A-Za-z0-9_+/-]*$
handler:
  # Arguments arrive as variables, never as code. An optional one may be unset.
  shell: |
    zone="${ARG_ZONE:-}"
    if [ -n "$zone" ]; then
      # Given a zone that it does not know, date would silently answer in UTC.
      if [ "$zone" != UTC ] && [ ! -f "${TZDIR:-/usr/share/zoneinfo}/$zone" ]; then
        echo "this computer knows no time zone called $zone" >&2
        exit 1
      fi
      export TZ="$zone"
    fi
    date '+%A %Y-%m-%d %H:%M:%S %Z (%z)'
  read_only: true
tests:
  - args: {zone: UTC}
    expect: {matches: '\d\d:\d\d:\d\d UTC'}
  - args: {zone: Mars/Olympus}
    expect: {error: knows no time zone}
  - prompt: What time is it in Tokyo?
    expect: {args: {zone: Asia/Tokyo}}
