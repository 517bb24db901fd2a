from glamor.cli.main import main

raise SystemExit(main())
