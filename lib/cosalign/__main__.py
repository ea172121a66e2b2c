from cosalign.cli import main

raise SystemExit(main())
