; Inno Setup 6.3 or later. `python packaging/build.py --installer` passes Version and AppDirectory.
; It installs per user, so it needs no administrator rights.

[Setup]
AppId=org.tsadesktop.app
AppName=TSA Desktop
AppVersion={#Version}
DefaultDirName={autopf}\TSA Desktop
PrivilegesRequired=lowest
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
MinVersion=10.0.17763
ChangesAssociations=yes
DisableDirPage=yes
DisableProgramGroupPage=yes
UninstallDisplayIcon={app}\tsa-desktop.exe
SolidCompression=yes
WizardStyle=modern

[InstallDelete]
; An older release's libraries must not mix with the new ones.
Type: filesandordirs; Name: "{app}\_internal"
Type: filesandordirs; Name: "{app}\licences"

[Files]
Source: "{#AppDirectory}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\TSA Desktop"; Filename: "{app}\tsa-desktop.exe"

[Registry]
Root: HKCU; Subkey: "Software\Classes\.tsa"; ValueType: string; ValueData: "TSADesktop.Project"; Flags: uninsdeletevalue uninsdeletekeyifempty
Root: HKCU; Subkey: "Software\Classes\TSADesktop.Project"; ValueType: string; ValueData: "TSA Desktop project"; Flags: uninsdeletekey
Root: HKCU; Subkey: "Software\Classes\TSADesktop.Project\DefaultIcon"; ValueType: string; ValueData: "{app}\tsa-desktop.exe,0"
Root: HKCU; Subkey: "Software\Classes\TSADesktop.Project\shell\open\command"; ValueType: string; ValueData: """{app}\tsa-desktop.exe"" ""%1"""
Root: HKCU; Subkey: "Software\Classes\.tsapack"; ValueType: string; ValueData: "TSADesktop.Packet"; Flags: uninsdeletevalue uninsdeletekeyifempty
Root: HKCU; Subkey: "Software\Classes\TSADesktop.Packet"; ValueType: string; ValueData: "TSA Desktop packet"; Flags: uninsdeletekey
Root: HKCU; Subkey: "Software\Classes\TSADesktop.Packet\DefaultIcon"; ValueType: string; ValueData: "{app}\tsa-desktop.exe,0"
Root: HKCU; Subkey: "Software\Classes\TSADesktop.Packet\shell\open\command"; ValueType: string; ValueData: """{app}\tsa-desktop.exe"" ""%1"""

[Run]
Filename: "{app}\tsa-desktop.exe"; Description: "Open TSA Desktop"; Flags: nowait postinstall skipifsilent
